# The single steps as a pipeline that redoes only what is out of date.
#
#   make -f examples/Makefile RAW=videos LABELS=labels.csv GROUP=subject OUT=work
#
# An interrupted store is dated 1970, so Make runs its command again, which finishes it.
# A new video under an old one's name is refused. REPLACE=--overwrite takes it in that one's place.

RAW ?= raw
LABELS ?= labels.csv
GROUP ?= subject
OUT ?= work
FIT ?=
REPLACE ?=

SHELL := bash
# A folder's date changes when a file is added to it or replaced. Spaces are escaped for Make.
INPUTS := $(shell find -L "$(RAW)" -not -name '.*' | sed 's/[ :]/\\&/g')
STORES := $(OUT)/tubes.zarr $(OUT)/scene.zarr

all: $(OUT)/cv/metrics.json $(OUT)/model.engage

$(OUT)/clips: $(INPUTS)
	engage normalize "$(RAW)" -o $@ $(REPLACE) > /dev/null

$(OUT)/flow.zarr: $(OUT)/clips
	engage flow $< -o $@ $(REPLACE)

$(OUT)/scene.zarr: $(OUT)/clips
	engage embed-scene $< -o $@ $(REPLACE)

$(OUT)/tracks.jsonl: $(OUT)/clips
	set -o pipefail; engage detect $< | engage track -o $@

$(OUT)/tubes.zarr: $(OUT)/tracks.jsonl $(OUT)/flow.zarr
	engage tubes $< --flow $(OUT)/flow.zarr -o $@ $(REPLACE)

$(OUT)/cv/metrics.json: $(STORES) $(LABELS)
	engage cv $(STORES) --labels $(LABELS) --group $(GROUP) $(FIT) -o $(OUT)/cv

$(OUT)/model.engage: $(STORES) $(LABELS)
	engage train $(STORES) --labels $(LABELS) --group $(GROUP) $(FIT) -o $@

.PHONY: all
