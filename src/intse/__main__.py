from intse.cli import main

main()
