from engage_cli.cli.main import main

main()
