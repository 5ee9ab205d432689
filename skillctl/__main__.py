from skillctl.cli.main import main

main()
