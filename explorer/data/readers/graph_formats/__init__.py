"""One parser per graph file format. NetworkX's readers drop or reinterpret parts of valid files."""
