import numpy as np
import pytest

from codedag_lint import DAGBuilder, DAGNode


def test_nodes_and_edges_are_added_in_order():
    builder = DAGBuilder()
    call = builder.add_function_node("cv2.imread", "main", {"execution_time": 0.5})
    image = builder.add_variable_node("image", 2, np.zeros((4, 5), np.uint16))
    builder.add_edge(call, image, "creates")
    dag = builder.build()
    assert dag.edges == [(call, image, "creates")]
    assert dag.nodes[call].performance == {"execution_time": 0.5}
    snapshot = {"shape": [4, 5], "dtype": "uint16", "bytes": 40}
    assert dag.nodes[image].attributes == {"version": 2, "variable_snapshot": snapshot}
    assert builder.node_counter == 2


def test_ids_avoid_nodes_that_were_made_by_hand():
    builder = DAGBuilder()
    builder.dag.nodes[0] = DAGNode(0, "first", "operator")
    assert builder.add_node("second") == 1
    assert builder.add_node(DAGNode(7, "third", "variable")) == 7
    assert builder.add_node("fourth") == 8


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda builder: builder.add_edge(0, 5, "uses"), "no node 5"),
        (lambda builder: builder.add_edge(0, 0, "reads"), "'reads' is not one of the edge types"),
        (lambda builder: builder.add_node("x", "tensor"), "'tensor' is not one of the node types"),
        (lambda builder: builder.add_node(DAGNode(0, "x", "variable")), "node 0 already"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(mistake, message):
    builder = DAGBuilder()
    builder.add_node("only")
    with pytest.raises(ValueError, match=message):
        mistake(builder)
    assert (len(builder.dag.nodes), builder.dag.edges) == (1, [])
