"""Recognises a password typed in the wrong place, so that it is neither shown nor stored."""

import os
import re

# What messages say in place of such a text. No part is shown: a password can hold any character.
HIDDEN = "looks like a URL with a password, so it is not shown"

_PASSWORD = re.compile(
    r"""
    ://.*:.*@                               # scheme://user:password@host
    | ://[^/:\[]*:(?!\d+(?:[/?]|$))         # the same without the host: no port follows the colon
    | ^\s*(?![a-z]:[\\/])                   # not a Windows drive, but
      (?:[\w+=-]*//)?[^/\\:\s]*:(?!\s|//)   # user: with a missing or mistyped scheme,
      .*@(?!\s)                             # then password@host
    | (?:^|[\s?&;=])\w*password\s*=         # libpq's key=value form, or a URL's option
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


def holds_password(text: str) -> bool:
    return bool(_PASSWORD.search(text))


def path_holds_password(text: str) -> bool:
    """Like `holds_password`, but false for a real file, and for a new one in a real folder."""
    if not holds_password(text):
        return False
    folder, name = os.path.split(text)
    # Unlike pathlib's, these functions never raise, and so never put the text in a message.
    in_real_folder = os.path.isdir(folder) and not holds_password(name)  # noqa: PTH112
    return not (in_real_folder or os.path.lexists(text))
