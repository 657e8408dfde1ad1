"""Starts the host. Python keeps the bytecode of a module, but not that of the script it runs."""

from gipsy_host import main

if __name__ == "__main__":
    main()
