from estimators.cli import main

main()
