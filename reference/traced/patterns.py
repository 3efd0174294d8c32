"""Finding the written-out forms of units in a graph."""

from clvet.reference.traced.graph import Graph


def with_units(graph: Graph) -> Graph:
    return graph
