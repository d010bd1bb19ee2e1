"""Writes prices.tsv from the price list in the latest release of LiteLLM, which pip downloads and does not install.

python3 src/provider/update_prices.py
"""

import json
import re
import subprocess
import sys
import tempfile
import zipfile
from datetime import date
from pathlib import Path
from typing import Any

Entry = dict[str, Any]
Rates = list[float]

# LiteLLM's name for a provider, and Baton's.
PROVIDERS = {
    "anthropic": "anthropic",
    "azure": "azure",
    "cerebras": "cerebras",
    "cohere_chat": "cohere",
    "deepinfra": "deepinfra",
    "deepseek": "deepseek",
    "fireworks_ai": "fireworks",
    "gemini": "gemini",
    "groq": "groq",
    "mistral": "mistral",
    "moonshot": "moonshot",
    "openai": "openai",
    "openrouter": "openrouter",
    "perplexity": "perplexity",
    "together_ai": "together",
    "xai": "xai",
}
RATES = [
    "input_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
    "output_cost_per_token",
]
HEADER = """\
# List prices in US dollars for a million tokens. update_prices.py writes this file.
# Source: the price list of LiteLLM {version} (https://github.com/BerriAI/litellm, MIT licence), taken on {today}.
# A line has a model and its rates for input, cached input, cache writes and output. Where a longer prompt costs more,
# the most tokens at those rates follow, and then the higher rates.
"""


def download() -> tuple[str, dict[str, Entry]]:
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary", ":all:"]
        subprocess.run([*pip, "--dest", folder, "litellm"], check=True)
        wheel = next(Path(folder).glob("*.whl"))
        with zipfile.ZipFile(wheel) as files:
            return wheel.name.split("-")[1], json.loads(
                files.read("litellm/model_prices_and_context_window_backup.json")
            )


def rates_of(entry: Entry, tier: str = "") -> Rates:
    """Input that has no rate of its own costs as much as any other."""
    fresh = entry[RATES[0] + tier]
    return [round((entry.get(name + tier) or entry.get(name) or fresh) * 1e6, 6) for name in RATES]


def row_of(entry: Entry) -> Rates:
    tiers = [re.fullmatch(RATES[0] + r"(_above_(\d+)k_tokens)", key) for key in entry]
    tier = min(filter(None, tiers), key=lambda found: int(found[2]), default=None)
    return rates_of(entry) + ([int(tier[2]) * 1000, *rates_of(entry, tier[1])] if tier else [])


def table_of(entries: dict[str, Entry]) -> dict[str, Rates]:
    table = {}
    for name, entry in entries.items():
        theirs = entry.get("litellm_provider", "")
        # A rate of 0 often stands for one that is not known.
        has_rates = entry.get(RATES[0]) and entry.get(RATES[-1]) and not entry.get("tiered_pricing")
        if theirs in PROVIDERS and entry.get("mode") in ("chat", "responses") and has_rates:
            table[f"{PROVIDERS[theirs]}/{name.removeprefix(theirs + '/').lower()}"] = row_of(entry)
    return table


def main() -> None:
    version, entries = download()
    table = table_of(entries)
    lines = []
    for name, rates in sorted(table.items()):
        undated = re.sub(r"-20\d\d-?\d\d-?\d\d$", "", name)
        if undated == name or table.get(undated) != rates:
            lines.append("\t".join([name, *(f"{rate:.10g}" for rate in rates)]) + "\n")
    header = HEADER.format(version=version, today=date.today())
    Path(__file__).with_name("prices.tsv").write_text(header + "".join(lines))


if __name__ == "__main__":
    main()
