from typing import Annotated

from typer import Option

from .terminal import tell


def compile(
    portable: Annotated[
        bool,
        Option("--portable", help="For any recent processor of this family, not just this one."),
    ] = False,
    jobs: Annotated[int | None, Option(min=1, help="Processes; by default one a core.")] = None,
) -> None:
    """Fill the kernel cache for every kind of model, so that no later run waits."""
    from .._compile import compile_kernels
    from .._runtime.cache import folder_to_write

    if not (folder := folder_to_write()):
        raise ValueError("No cache can be written; set FERNWOOD_CACHE_DIR to a writable folder.")
    compile_kernels(portable=portable, n_jobs=jobs, tell=tell)
    tell(f"The kernels are in {folder.parents[1]}.")
