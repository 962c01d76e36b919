#!/usr/bin/env bash
# Makes the default model, from the checkout. docs/model-card.md describes the data.
# Usage: tools/default_model/reproduce.sh DATA WORK FIRST_MODEL
# FIRST_MODEL is pv_tf/default_model of release 0.2.0, from which the screen starts.
set -euo pipefail
data=$1 work=$2 first_model=$3

prepare() {
  credit=$(awk -F '\t' -v name="$1" 'index(name, $1) == 1 { print $2 }' tools/default_model/credits.tsv)
  pv-tf prepare "${@:2}" --credit="$credit" --output="$work/records/$1"
}

records() {
  for name in "$@"; do printf '%s,' "$work/records/$name"; done
}

label_bern() {
  prepare "$1" "$data/bern" --register="$data/bern/register.csv" --register_crs=EPSG:2056 --kwp_field=TotalPower \
    --flown=2024 --model="$work/$2"
}

prepare california "$data/california" --gsd=0.3
prepare jiangsu_roofs "$data/jiangsu_roofs" --gsd=0.1
prepare hongkong "$data/hongkong" --gsd=0.2
prepare britain "$data/britain" --gsd=0.16 --classes=solar
prepare karachi "$data/karachi" --gsd=0.3
prepare japan "$data/japan" --gsd=0.2
prepare usa "$data/land/usa" --no_pv --gsd=0.3
prepare castile "$data/land/castile" --no_pv --gsd=0.25
prepare orchards "$data/land/orchards" --no_pv --gsd=0.14 --tile_size=320
prepare greenhouses "$data/land/greenhouses" --no_pv --gsd=0.25
python -m tools.default_model.towns label "$data/towns" --output="$work/towns"
for kind in pv rejected empty; do
  prepare "towns_$kind" "$work/towns/$kind" --tile_size=320
done
labelled=$(records california jiangsu_roofs hongkong britain karachi japan)
towns=$(records towns_pv towns_rejected towns_empty)
land=$(records usa castile orchards greenhouses)

pv-tf train --flagfile=convnext.flags --data="$labelled$land" --data_weights=28,8,14,12,8,6,13,3,5,3 \
  --hard_negatives=0 --epochs=1 --steps_per_epoch=1800 --output="$work/first"

label_bern bern_first first
everything=$labelled$(records bern_first)$towns$land
pv-tf train --flagfile=default_screen.flags --init_from="$first_model" --data="$everything" --output="$work/screen"
pv-tf train --flagfile=default_model.flags --init_from="$work/first" --screen="$work/screen" --data="$everything" \
  --epochs=2 --steps_per_epoch=1140 --output="$work/second"

label_bern bern_second second
everything=$labelled$(records bern_second)$towns$land
pv-tf train --flagfile=default_model.flags --init_from="$work/second" --data="$everything" \
  --epochs=3 --steps_per_epoch=1366 --output="$work/third"

label_bern bern_third third
everything=$labelled$(records bern_third)$towns$land
pv-tf train --flagfile=screen.flags --init_from="$work/screen" --may_forget --data="$everything" \
  --data_weights=26,4,8,5,6,4,22,3,2,7,8,1,2,2 --epochs=2 --steps_per_epoch=1688 --output="$work/last_screen"
last_rounds=(--flagfile=default_model.flags --screen="$work/last_screen" --hard_positives=0.2 --miss_weight=0.08
  --alarm_weight=0.08 --frozen_share=0.42 --keep_last)
pv-tf train "${last_rounds[@]}" --init_from="$work/third" --data="$everything" \
  --data_weights=26,6,11,5,8,6,17,2,4.5,3.5,6.5,0.5,2,3 --epochs=2 --steps_per_epoch=2959 --output="$work/fourth"

python -m tools.default_model.crop_rows --output="$work/crop_rows"
prepare crop_rows "$work/crop_rows" --no_pv --gsd=0.16 --tile_size=224 --split=1,0,0
pv-tf train "${last_rounds[@]}" --init_from="$work/fourth" --data="$everything$(records crop_rows)" \
  --data_weights=26,6,11,5,8,6,17,2,4.5,3.5,10,0.5,2,3,4 --epochs=1 --steps_per_epoch=5435 --output="$work/fifth"

python -m tools.default_model.package --model="$work/fifth" --threshold=0.5 --core_threshold=0.9 --screening_threshold=0.3
