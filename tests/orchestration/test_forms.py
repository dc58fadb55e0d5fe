"""A command line and its form say the same."""

import shlex

import pytest

from papar_flows.cli.command_form import Form
from papar_flows.cli.main import papar
from papar_flows.orchestration.prefect import naming
from support import operator, workflow, write

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("line", "values"),
    [
        (
            "blast refresh --no-parse-seqids --quiet --max-loss .2 --keep=4 -- -a 'b c'",
            {"source": "-a", "store": "b c", "parse_seqids": False, "max_loss": 0.2, "keep": 4},
        ),
        (
            "blast search db --query q --out o -- -evalue 1e-3",
            {"parts": "db", "query": "q", "out": "o", "blast_options": ["-evalue", "1e-3"]},
        ),
        ("blast refresh a b c d", {"source": "a", "more_inputs": ["b", "c"], "store": "d"}),
        ("run bfs a b c", {"input_path": "a", "papar_more_inputs": ["b"], "output_path": "c"}),
        ("shard a b c --by k", {"inputs": ["a", "b"], "output": "c", "by": ["k"]}),
        ("store sync a b --verify", {"store": "a", "dest": "b", "verify": True}),
        (
            "run pagerank g --output-path r --undirected --damping 0.5 --ranks 2 --json",
            {"input_path": "g", "output_path": "r", "undirected": True, "damping": 0.5, "ranks": 2},
        ),
    ],
)
def test_the_values_are_typed_and_make_the_same_command_again(line, values):
    form = Form.of(papar, shlex.split(line))
    assert form.values == values
    again = Form.of(papar, Form.of(papar, form.fixed).words(values))
    assert (again.values, again.fixed) == (values, form.fixed)
    assert all(field.help for field in form.fields())


def test_an_argument_keeps_its_name_beside_an_option_of_that_name():
    text = workflow(operator("d", "Distribute", policy="block")).read_text()
    more = '<param name="force" type="IntegerList" value="1"/></arguments>'
    write("flow.xml", text.replace("</arguments>", more))
    form = Form.of(papar, ["run", "flow.xml", "a", "b", "--force", "2,3", "--papar-force"])
    assert (form.values["force"], form.values["papar_force"]) == ([2, 3], True)
    assert Form.of(papar, form.words(form.values)).values == form.values


def test_the_same_files_have_the_same_digest_from_any_folder():
    def digest(source, store, folder):
        form = Form.of(papar, ["blast", "refresh", source, store])
        return form.digest(form.values, folder)

    assert digest("a/nr", "a/store", "/x") == digest("nr", "/x/a/store/", "/x/a")
    assert digest("nr", "store", "/x/a") != digest("nr", "store", "/x/b")
    forms = [
        Form.of(papar, ["shard", source, "out"]) for source in ("a.csv", "/x/./a.csv", "b.csv")
    ]
    assert len({form.digest(form.values, "/x") for form in forms}) == 2


def test_the_output_counts_wherever_it_is_among_the_arguments():
    text = workflow(operator("d", "Distribute", policy="block")).read_text()
    output = '<param name="output_path"'
    write("flow.xml", text.replace(output, f'<param name="side" type="path"/>{output}'))
    forms = [Form.of(papar, ["run", "flow.xml", "a", "b", "--output-path", out]) for out in "cd"]
    assert [form.title() for form in forms] == ["a to c", "a to d"]
    assert len({form.digest(form.values, "/") for form in forms}) == 2


def test_a_recipe_survives_as_an_identifier():
    recipe = {"folder": "/a b/\udcff", "retries": 2}
    assert naming.name_of(recipe).isidentifier()
    assert naming.recipe_in(naming.name_of(recipe)) == recipe
    assert [naming.recipe_in(name) for name in ("__path__", "flow_", "flow_é")] == [None] * 3
