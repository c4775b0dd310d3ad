from typing import Annotated

from typer import Argument, Option

from tripeaks_agents.cli import options

_OBSERVATIONS = "[visible|counts|full|index]"
_REWARDS = "[progress|win|score|scaled_score]"


def dataset(
    agent: Annotated[str, Argument(help=f"solver, {options.AGENT_HELP}.")],
    deals: Annotated[int, Option(help="How many episodes.")] = 1_000,
    first_deal: Annotated[int | None, Option(help="10,000,000 by default.")] = None,
    dataset_id: Annotated[str | None, Option("--id", help="GAME/AGENT-v0 by default.")] = None,
    random_share: Annotated[float, Option(help="The share of moves made at random.")] = 0,
    seed: options.AgentSeed = 0,
    game: options.GameName = None,
    wrap: options.Wrap = None,
    play_on_king: options.PlayOnKing = None,
    observation: Annotated[
        str | None, Option(metavar=_OBSERVATIONS, help="As in gym.make.")
    ] = None,
    reward: Annotated[str | None, Option(metavar=_REWARDS, help="As in gym.make.")] = None,
    flatten: Annotated[bool, Option("--flatten", help="One Box: for TorchRL and d3rlpy.")] = False,
    skip_forced: Annotated[bool, Option("--skip-forced", help="Keep only decisions.")] = False,
    choices: Annotated[bool, Option("--choices", help="As in TriPeaksChoices-v0.")] = False,
    trust_pickle: options.TrustPickle = False,
) -> None:
    """Write an agent's games, with masks, as a Minari dataset."""
    keywords = {name: value for name, value in locals().items() if value is not None}
    from tripeaks_agents.datasets import write_dataset

    written = write_dataset(**keywords, progress=True)
    print(f"Wrote {deals:,} episodes to {written.storage.data_path.parent}")
    print(f"Load them with minari.load_dataset({written.id!r})")
