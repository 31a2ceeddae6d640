-- Removes the receipts of a store that is closing.
--
-- ARGV   its lanes
--#include once
forget_lanes(ARGV)
