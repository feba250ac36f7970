from handlers.cli.app import main

main()
