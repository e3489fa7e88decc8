"""From many Ledgers to answers: quantiles, what-ifs, advice."""
