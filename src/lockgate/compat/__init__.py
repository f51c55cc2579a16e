"""Other projects' names and objects. Nothing outside this package imports those projects."""
