"""The option that names a model, for every command that takes one."""

import click

model_option = click.option(
    "--model",
    default="diagnosis",
    show_default=True,
    metavar="M",
    help="diagnosis, admission, or a bundle's folder.",
)
