"""Chat with SmolLM2-135M-Instruct in 4 bits. Each line of the input is a message."""

import argparse
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import whittle

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The prompt that the model was tuned with. So small a model answers much worse with another.
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
# The tokens that open and close a message.
START, END = 1, 2
CONTEXT = 8192
# The model scores every token that it reads, so a long message is fed in pieces.
PIECE = 32


class Chat:
    def __init__(self, model: str) -> None:
        self._session = whittle.InferenceSession(model)
        self._tokenizer = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json")).compile()
        self._cache: dict[str, Any] = {
            port.name: np.zeros(
                [1, *(size if isinstance(size, int) else 0 for size in port.shape[1:])], np.float32
            )
            for port in self._session.get_inputs()
            if port.name.startswith("past_key_values.")
        }
        self._seen = 0
        self._unread = self._message("system", SYSTEM)

    def reply(self, text: str, most_tokens: int) -> Iterator[str]:
        """The answer, in pieces as it is made. It always takes the likeliest token."""
        message = [*self._message("user", text), START, *self._encode("assistant\n")]
        if self._seen + len(self._unread) + len(message) + most_tokens > CONTEXT:
            raise ValueError(f"the conversation would be longer than the model's {CONTEXT} tokens")
        self._unread += message
        unsaid: list[int] = []
        for _ in range(most_tokens):
            token = int(self._read().argmax())
            if token == END:
                break
            self._unread.append(token)
            unsaid.append(token)
            # A token may end within a character.
            if not (piece := self._tokenizer.decode(unsaid)).endswith("\N{REPLACEMENT CHARACTER}"):
                unsaid = []
                yield piece
        self._unread += [END, *self._encode("\n")]

    def _read(self) -> Any:
        """Feeds the unread tokens, and returns the scores for the next one."""
        while self._unread:
            tokens, self._unread = self._unread[:PIECE], self._unread[PIECE:]
            self._seen += len(tokens)
            feeds = {"input_ids": [tokens], "attention_mask": np.ones((1, self._seen), np.int64)}
            # The cache goes back as the values that it came in. It then grows without being copied.
            scores, *present = self._session.run_with_ort_values(None, feeds | self._cache)
            self._cache = dict(zip(self._cache, present, strict=True))
        return scores.numpy()[0, -1]

    def _message(self, role: str, text: str) -> list[int]:
        return [START, *self._encode(f"{role}\n{text}"), END, *self._encode("\n")]

    def _encode(self, text: str) -> list[int]:
        """What a user types stays text, even if it spells the token that closes a message."""
        parts = text.replace("<|", "<\0|").split("\0")
        return [token for part in parts for token in self._tokenizer.encode(part).ids]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="what `scripts/models.py smollm2_int4` prints")
    parser.add_argument("--most-tokens", type=int, default=200, help="of one answer (default: 200)")
    arguments = parser.parse_args()
    try:
        chat = Chat(arguments.model)
        while True:
            line = input("> " if sys.stdin.isatty() else "")
            for piece in chat.reply(line, arguments.most_tokens):
                print(piece, end="", flush=True)
            print()
    except (EOFError, KeyboardInterrupt):
        pass
    except (whittle.Error, ValueError) as error:
        sys.exit(f"chat.py: {error}")


if __name__ == "__main__":
    main()
