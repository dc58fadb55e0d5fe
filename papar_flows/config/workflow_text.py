"""A workflow as XML again."""

from xml.sax.saxutils import quoteattr

from papar_flows.config.workflow import Workflow


def as_xml(workflow: Workflow) -> str:
    """For one without add-ons, packing or defaults."""
    lines = [f"<workflow{_attributes(id=workflow.id, name=workflow.description)}>", "  <arguments>"]
    for argument in workflow.arguments:
        about = {"type": argument.type.name, "format": ", ".join(argument.formats)}
        lines.append(f"    <param{_attributes(name=argument.name, **about, help=argument.help)}/>")
    lines += ["  </arguments>", "  <operators>"]
    for job in workflow.jobs:
        lines.append(f"    <operator{_attributes(id=job.id, operator=job.operator.name)}>")
        params = job.operator.params
        lines += [f"      <param{_attributes(name=p.name, value=p.value)}/>" for p in params]
        lines.append("    </operator>")
    return "\n".join([*lines, "  </operators>", "</workflow>"])


def _attributes(**values: str) -> str:
    return "".join(f" {name}={quoteattr(value)}" for name, value in values.items() if value)
