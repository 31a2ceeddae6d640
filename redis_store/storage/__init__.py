"""The stored format, as Python sees it: keys, values and the scripts that change them."""
