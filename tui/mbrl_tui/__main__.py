from mbrl_tui.cli import main

main()
