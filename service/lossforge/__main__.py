from lossforge.cli import main

main()
