from teabench.cli import main

main()
