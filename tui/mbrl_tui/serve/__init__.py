"""Serving a class over SSH.

The server (`door`, `visit`) gives each guest a pseudo-terminal and relays its bytes. On the other
end is a process forked from a warm template (`nursery`), which runs the app within bounds
(`guest`, `confine`, `limits`). A presenter's frames reach the guests as `cues`, by the `relay`.
"""
