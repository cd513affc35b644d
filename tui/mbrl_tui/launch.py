"""Running the app in a terminal, and keeping the run however the app ends."""

import os
import sys

from mbrl_engine import saves
from mbrl_engine.errors import InputError
from mbrl_tui.app import Simulator
from mbrl_tui.session import Notice, Session


def launch(session: Session, *, ascii: bool = False, light: bool = False) -> None:
    _offer_the_kept_run(session)
    sys.setswitchinterval(0.001)  # a key should not wait 5 ms at each turn for the interpreter
    app = Simulator(session, ascii=ascii, light=light)
    try:
        app.run()
    finally:
        _keep(session)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(app.return_code or 0)  # a compiler or solver thread may be in the middle of its work


def _offer_the_kept_run(session: Session) -> None:
    if kept := saves.last_kept():
        session.earlier = kept.path
        about = f"{kept.world}, {kept.method}, {kept.step:,} steps"
        session.notice = session.notice or Notice(f"u resumes your last run ({about}).")


def _keep(session: Session) -> None:
    try:
        session.keep()
    except InputError as error:
        print(f"The run could not be kept: {error}", file=sys.stderr)
