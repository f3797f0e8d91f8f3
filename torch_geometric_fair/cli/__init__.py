"""Private: the pyg-fair command. Commands import the library late, so --help is quick."""
