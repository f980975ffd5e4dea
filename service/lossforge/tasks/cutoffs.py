"""Every size, and every level of evidence, at which the recipe changes course.

Each is a likely place for a silent fault, so none may discard signal by itself: it saves time, or it picks what
held-out rows then judge. `tests/truth` trains on both sides of the sizes.
"""

# Held-out rows
FEWEST_ROWS_TO_SPLIT = 10
FEWEST_ROWS_TO_SET_ASIDE = 100  # without validation; fewer would choose by chance
# On fewer rows than this, one split is too noisy to choose the rounds by.
FOLDS_BELOW_ROWS = {"fast": 1000, "balanced": 8000, "best": 30_000}
# Where nearly all labels are alike, the others carry the information. Folds are used until there are this many.
FOLDS_BELOW_UNUSUAL_ROWS = 500
FEWEST_ROWS_TO_CHOOSE = 500  # where a single split holds out fewer, folds of its training rows choose the recipe
FEWEST_NOISY_ROWS_TO_CHOOSE = 3000  # under a loss with steps, or where a few huge labels make up the loss
MOST_ROWS_FOR_FOLDS = 50_000  # past this, they take too long for that
MOST_HELD_OUT = 50_000  # more would not sharpen any choice
# From here the held-out rows would add so little that they are not worth a second fit.
NO_REFIT_FROM_ROWS = {"fast": 200_000, "balanced": 400_000, "best": float("inf")}
HELD_OUT_FOR_GOOD, UNUSUAL_ROWS_TO_SPARE = 25_000, 20_000

# Wild labels: so few rows cannot be a segment to learn, and a real heavy tail seldom leaves so wide a gap.
MOST_WILD_ROWS, WILD_GAP = 3, 50
# More rows past such a gap may be real, as total losses are. They are named, and left out only if they are all nines.
MOST_NAMED_ROWS, MOST_NAMED_SHARE = 20, 0.02
FEWEST_ROWS_FOR_WILD = 20  # that differ from the median; fewer give no idea of what is usual

FEW_STRAYS, FEW_STRAYS_SHARE = 3, 0.01  # words among a target's numbers that can be slips; more mean something

# Ids
FEWEST_ROWS_FOR_IDS = 20  # fewer values are often all different by chance
ID_DISTINCT_SHARE = 0.95
# A measured quantity with this many next-door values would have repeated some. A number that is handed out never does.
NEIGHBOURS_OF_A_COUNTER = 15
COUNTER_EVIDENCE = 4.0  # standard deviations by which the target follows a counter
COUNTER_IS_A_QUANTITY = 0.3  # share of the target's variance, beyond what the order of a file ever explains

# Copies of rows
COPY_CHANCE = 0.05  # a repeat is suspect if independent columns would give it less often than this
VALUES_OF_A_MEASUREMENT = 50  # with fewer, a number is more like a level
MEASUREMENTS_OF_A_COPY = 2  # rows that differ in some columns must share this many to be copies
MOST_COPIES, MOST_COPIES_SHARE = 20, 0.02  # a row that is commoner than both is a kind of row, which will come again
# Copies share their label. Where suspects disagree this often, relative to unrelated rows, they are no copies.
COPY_DISAGREEMENT = 0.25

# Spellings, such as mW and MW, or null and an empty cell
# A bound on how often a table with mere typos has any kept apart. It is loose, so the true rate is far lower.
SPELLING_CHANCE = 0.01
# The rows that judge them. Rare spellings keep all of theirs, and common ones share what is left.
SPELLING_ROWS, SPELLING_CELLS, FEWEST_ROWS_OF_A_SPELLING = (20_000, 200_000), 10_000_000, 10
SPELLING_PARTNERS = 30  # columns whose effect may depend on the spelling; each one tried costs a little power
# Where each group of rows has one spelling, a group counts once. Fewer groups than this could never prove anything.
GROUPS_TO_JUDGE_SPELLINGS = 50
# Features also tell which clerk typed YES. So a class is split only if it is a code, with at most this many letters.
LETTERS_OF_A_CODE = 2
ROWS_TO_SPLIT_CLASSES, FEATURES_TO_SPLIT_CLASSES = 5000, 100  # no more, since the caller waits for this

# Target encoding
FEW_LEVELS = 16  # trees can tell this many apart in any order
# A level trains on its own value where its rows clearly outweigh the prior, so that they cannot be read back from it.
COMMON_LEVEL_ROWS, COMMON_LEVEL_PRIORS = (20, 200), 10
LEVEL_EVIDENCE = 3.0  # standard deviations. With less, held-out rows decide whether the column is used.
PAIR_EVIDENCE = 4.5  # higher, since every pair of columns is tried
ROWS_LIKE_UNSEEN = 30  # levels of one row each, from which trees learn what a new level is like

# A target is tried on a log scale if its 99th percentile is this many times its 10th, in size.
# A bell curve around 0 gives 20, so a target with both signs needs more.
WIDE_RATIO, WIDE_RATIO_OF_BOTH_SIGNS = 8, 40
LOG_SCALE_GAIN = 0.03  # of the loss. For less, trees that add up in the target's unit are worth keeping.

LOPSIDED = 2  # a loss whose one side pulls this many times as hard is also tried from the target's centre

CHANCE_OF_A_LATE_CHANGE = 0.02  # the latest rows get a step of time to themselves if luck is less likely than this

# Trees
SMALL_ROWS = 2000  # below this, deep trees never win the race, and a fast rate loses nothing
LARGE_ROWS = 200_000  # from here, sampling rows costs more time than it gains, and deep trees usually win
RACE_ROWS = {"fast": 30_000, "balanced": 80_000, "best": 400_000}  # times margins. Twice as many race on a sample.
FEWEST_RACE_ROWS, UNUSUAL_RACE_ROWS = 5000, 3000
FAR_AHEAD = 0.02  # of the loss. Where curves lead plain trees by this much on a large table, those get no second try.
FEW_COLUMNS = 4  # sampling so few would hide the one that matters
# Binning a table ourselves pays from this many rows, or this many cells.
PACKED_FROM_ROWS, PACKED_FROM_CELLS = 200_000, 2_000_000
# There, gaps get a column of their own if they are this common, or their gradients this many standard errors off.
FLAGGED_SHARE, FLAGGED_EVIDENCE = 0.05, 2.5

# Calibration: a correction is noise unless held-out rows give this much evidence for it.
ROWS_TO_ADJUST, GAIN_TO_ADJUST = 30, 4.0  # rows in each class, and gain in log-likelihood
EVIDENCE_TO_SHIFT = 2.0  # standard errors of the mean gradient

# One fit beats another on held-out rows by this many standard errors.
PROBABLY, CLEARLY = 1.0, 2.0
# To fail a check, a fit must also lose by enough to matter.
WORSE_THAN_CONSTANT = 0.02  # of the constant's loss
WORSE_THAN_REFERENCE = 0.02  # of the reference's loss, or of its gain over the constant if that is less
AS_GOOD = 0.005  # of the log loss: what one forest may give up, to spare a second for the probabilities
STILL_LEARNING = 0.005  # of the gain so far, made in the last tenth of the rounds
