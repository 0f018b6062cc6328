"""How the command line reads its arguments, including kOps' spellings."""
