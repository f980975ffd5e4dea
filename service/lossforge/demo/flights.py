"""Each question trains a plain loss and a special one, and judges both on days that neither has seen."""

from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from lossforge.client import Client

EXTRACT = Path(__file__).with_name("flights.parquet")
LONG_DELAY_MINUTES = 120
ASYMMETRIC = {"under": 10, "over": 1, "relative": True}
FOCAL = {"alpha": 0.9, "gamma": 2}


class Eta(NamedTuple):
    share_late: float
    share_ten_minutes_late: float
    mean_error: float


class Alarms(NamedTuple):
    flagged: int
    caught: int
    mean_probability: float


class Flights:
    def __init__(self, client: Client, directory: Path) -> None:
        flights = pl.read_parquet(EXTRACT).with_columns(long_delay=pl.col("arr_delay") >= LONG_DELAY_MINUTES)
        # Flights of one day share its weather, so whole days are held out.
        held_out = pl.col("day") % 5 == 0
        self.unseen = flights.filter(held_out)
        self.dataset = client.upload(flights.filter(~held_out), name="flights")
        self._client, self._file = client, directory / "unseen.csv"
        self.unseen.drop("air_time", "arr_delay", "long_delay").write_csv(self._file)

    def eta(self) -> tuple[Eta, Eta, Eta, float]:
        """The squared loss, the asymmetric one, and the squared one padded by some minutes to be late as seldom."""
        actual = self.unseen["air_time"]
        plain = self._scores("eta", "air_time", "squared", {})["prediction"]
        special = self._scores("eta", "air_time", "asymmetric_squared", ASYMMETRIC)["prediction"]
        padding = float((actual - plain).sort(descending=True)[int((actual > special).sum())])

        def judge(predicted: pl.Series) -> Eta:
            late = actual - predicted
            return Eta(_mean(late > 0), _mean(late > 10), _mean(late.abs()))

        return judge(plain), judge(special), judge(plain + padding), padding

    def long_delays(self) -> tuple[Alarms, Alarms, Alarms]:
        """The logistic loss, the focal one, and the logistic one with its threshold lowered to flag as many."""
        actual = self.unseen["long_delay"]
        plain = self._scores("long-delay", "long_delay", "logistic", {})
        special = self._scores("long-delay", "long_delay", "focal", FOCAL)

        def judge(scores: pl.DataFrame, flagged: pl.Series) -> Alarms:
            return Alarms(int(flagged.sum()), int((flagged & actual).sum()), _mean(scores["prediction"]))

        focal = judge(special, special["label"] == "true")
        riskiest = plain["prediction"].rank("ordinal", descending=True) <= focal.flagged
        return judge(plain, plain["label"] == "true"), focal, judge(plain, riskiest)

    def _scores(self, model: str, target: str, loss: str, params: dict[str, Any]) -> pl.DataFrame:
        outcomes = [name for name in ("air_time", "arr_delay", "long_delay") if name != target]
        trained = self._client.train(
            self.dataset,
            target,
            loss,
            params=params,
            model=model,
            columns={"ignore": ["day", *outcomes]},
            validation={"fraction": 0.2, "group": "day"},
            booster={"rounds": 300, "learning_rate": 0.1},
        )
        return self._client.predict(trained, self._file)


def _mean(values: pl.Series) -> float:
    return float(values.sum()) / len(values)
