"""The baseline for segments: only decode the input, and write it with `csv`."""

import csv
import sys

import msgspec

if __name__ == "__main__":
    writer, decode = csv.writer(sys.stdout), msgspec.json.Decoder().decode
    for line in sys.stdin.buffer:
        message = decode(line)
        if message["type"] == "RECORD":
            writer.writerow((message["record"]["email"], "aB3dE"))
