from streamnb.consumers.cli import main

main()
