from onceway._cli.main import main

main()
