"""The `ebrec` command. Each subcommand imports the library only when it runs, so `--help` is instant."""

from ebrec_pyg.cli import evaluating, fitting, serving, studies, tuning
from ebrec_pyg.cli.group import main

main.add_command(evaluating.demo)
main.add_command(evaluating.split)
main.add_command(evaluating.evaluate)
main.add_command(fitting.fit)
main.add_command(serving.recommend)
main.add_command(serving.add_bundles)
main.add_command(serving.explain)
main.add_command(serving.similar)
main.add_command(serving.export)
main.add_command(studies.compare)
main.add_command(studies.audit)
main.add_command(tuning.tune)

__all__ = ["main"]
