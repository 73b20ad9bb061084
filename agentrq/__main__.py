from agentrq.cli import main

main()
