"""Tests of vllm_requirements.py."""

import unittest

from vllm_requirements import requirements, table

METADATA = """\
Name: vllm
Requires-Python: <3.15,>=3.11
Requires-Dist: regex
Requires-Dist: Mistral_Common[image] (>=1.5)
Requires-Dist: transformers!=5.1.*,<6,>=4.56
Requires-Dist: protobuf>=5; platform_machine != "s390x"
Requires-Dist: protobuf==7; platform_machine == "s390x"
Requires-Dist: xgrammar==0.2; platform_machine == "arm64" or platform_machine == "x86_64"
Requires-Dist: setuptools<81; python_version > "3.11"
Requires-Dist: tensorizer==2; extra == "tensorizer"
"""


class Requirements(unittest.TestCase):
    def test_only_bounds_that_always_hold_on_linux_are_kept(self) -> None:
        expected = {
            "python": ">=3.11,<3.15",
            "mistral-common": ">=1.5",
            "transformers": ">=4.56,<6,!=5.1.*",
            "protobuf": ">=5",
            "xgrammar": "==0.2",
        }
        self.assertEqual(requirements(METADATA), expected)

    def test_releases_with_the_same_requirement_share_a_row(self) -> None:
        old, new = "Requires-Dist: torch==2.0\n", "Requires-Dist: torch==2.1\n"
        rows = table({"0.1.0": old, "0.2.0": old, "0.3.0": new}).splitlines()[2:]
        expected = [
            "torch 0.1.0..0.3.0 ==2.0",
            "torch 0.3.0.. ==2.1",
            "vllm .. 0.1.0 0.2.0 0.3.0",
        ]
        self.assertEqual(rows, expected)
