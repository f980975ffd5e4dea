"""Problems with known answers: `make truth [ARGS="--seed 7"]`. Name some, as they are printed, to run only those."""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

from lossforge.runtime.cpu import set_up_pools, usable_cpus


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--matching", default="", help="run only the problems whose name holds this")
    parser.add_argument("--small", action="store_true", help="leave out the tables of over 20,000 rows")
    parser.add_argument("--general", action="store_true", help="run only the losses that no kernel trains")
    options = parser.parse_args()
    set_up_pools(1)
    from tests.truth.costs import CostProblem, cost_problems, judge_cost
    from tests.truth.judge import MOST_REGRET, judge
    from tests.truth.problems import Problem, general_problems, problems

    named = [(CostProblem if name.count("/") == 3 else Problem).parse(name) for name in options.problems]
    shapes = [] if options.general else problems(options.seed, large=not options.small)
    chosen = named or [*shapes, *general_problems(options.seed), *cost_problems(options.seed)]
    chosen = sorted((problem for problem in chosen if options.matching in str(problem)), key=lambda p: p.rows < 50_000)
    verdicts = []
    with ProcessPoolExecutor(usable_cpus(), multiprocessing.get_context("spawn")) as pool:
        runs = [pool.submit(judge_cost if isinstance(each, CostProblem) else judge, each) for each in chosen]
        for verdict in (run.result() for run in runs):
            print(verdict, flush=True)
            verdicts.append(verdict)
    failed = sum(bool(verdict.faults) for verdict in verdicts)
    excused = sum(verdict.too_hard and verdict.regret > MOST_REGRET for verdict in verdicts)
    print(
        f"{failed} of {len(verdicts)} failed. {excused} had only XGBoost's mark to meet, as too hard for {MOST_REGRET}."
    )
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
