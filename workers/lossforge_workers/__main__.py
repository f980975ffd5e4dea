from lossforge_workers.cli import main

main()
