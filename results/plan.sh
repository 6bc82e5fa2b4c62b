#!/usr/bin/env bash
# Every published run. The seed counts were fixed before the runs, and none may be raised to settle a test.
#
#   results/plan.sh                  all the parts, in order
#   results/plan.sh shifts pixels    only these parts
#
# A sweep skips the runs that already have a record here, so the script can be stopped and started again.
set -euo pipefail
cd "$(dirname "$0")/.."

PARTS=(shifts shifts-from-masks pixels adaptation table-2 our-table-2 blocks from-masks learned-encoders ablations large-data)
LEARNED=relational,comet,nps,cswm,cosmos,aligned-nps,transformer
REFERENCES=simulator,copy,constant-velocity
IMAGE_REFERENCES=simulator,copy
THREE_BLOCKS=blocks-entity-3,blocks-sticky-3,blocks-team-3
FIVE_BLOCKS=blocks-entity-5,blocks-sticky-5,blocks-team-5
ADAPTING=particles,traffic,hockey

# sweep SEEDS TASKS MODELS [OPTION...]
sweep() { bench sweep --results results --seeds "$(seq -s, 0 $(($1 - 1)))" --tasks "$2" --models "$3" "${@:4}"; }
paper() { sweep "$@" --set form=paper --label paper; }

shifts() { sweep 5 blocks-shifts,particles-shifts $REFERENCES,$LEARNED; }

shifts-from-masks() {
  sweep 5 blocks-shifts $IMAGE_REFERENCES,relational,cosmos,aligned-nps,transformer --observation masks
}

pixels() {
  sweep 3 blocks-shifts,blocks-team-5 $IMAGE_REFERENCES,cswm,frame-transformer,jepa,slot-attention --observation pixels
}

adaptation() {
  paper 8 $ADAPTING comet,nps,cswm
  sweep 8 $ADAPTING $REFERENCES,relational,comet,nps,cswm
  sweep 3 $ADAPTING cosmos,aligned-nps,transformer
}

# Tables 2 and 3 of the COSMOS paper.
table-2() {
  sweep 5 $THREE_BLOCKS,$FIVE_BLOCKS $IMAGE_REFERENCES --observation shuffled-masks
  paper 5 $THREE_BLOCKS,$FIVE_BLOCKS cosmos,aligned-nps,howm --observation shuffled-masks
  paper 5 $THREE_BLOCKS cosmos-symbols --observation shuffled-masks
}

our-table-2() { sweep 3 $FIVE_BLOCKS cosmos,aligned-nps,howm,cosmos-symbols --observation shuffled-masks; }

blocks() { sweep 3 $THREE_BLOCKS,$FIVE_BLOCKS,blocks-library-5 $REFERENCES,$LEARNED; }

from-masks() {
  sweep 3 particles,traffic $IMAGE_REFERENCES,relational,comet,nps,cswm --observation masks
  sweep 3 blocks-sticky-5 $IMAGE_REFERENCES,relational,cosmos,aligned-nps,cswm --observation masks
}

learned-encoders() {
  for encoder in contrastive motion; do
    sweep 3 particles simulator,comet,nps,cswm --observation masks --set perception.encoder=$encoder --label $encoder
  done
  sweep 3 blocks-sticky-5 simulator,cosmos,aligned-nps,howm --observation masks --set perception.encoder=autoencoder --label autoencoder
}

ablations() {
  sweep 5 blocks-shifts relational --set comparisons=false --label raw-attributes
  sweep 5 particles relational --set mechanisms=0 --label no-mechanisms
  sweep 5 particles relational --set lasso=0 --label no-lasso
  sweep 5 traffic relational --set jumps=false --label no-jumps
  sweep 5 traffic relational --set habits=1 --label one-habit
  sweep 5 traffic relational --set rehearsal=0 --label no-rehearsal
  sweep 5 hockey relational --set experts=1 --label one-expert

  # Appendix C of the COMET paper, with its figure 9.
  sweep 5 particles comet --set form=paper --set warm_start=0 --label paper-no-warm-start
  for horizon in 1 3 5 10; do
    sweep 5 particles comet --set form=paper --set horizon=$horizon --label paper-horizon-$horizon
  done
  sweep 5 particles comet --set warm_start=0 --label no-warm-start
  sweep 5 particles comet --set horizon=1 --label horizon-1
}

# Figure 10 of the COMET paper.
large-data() {
  sweep 3 results/particles-large-data.toml $REFERENCES
  sweep 3 results/particles-large-data.toml comet,nps,cswm --set adapt_steps=5000
  paper 3 results/particles-large-data.toml comet,nps,cswm --set adapt_steps=5000
}

for part in "$@"; do
  if [[ " ${PARTS[*]} " != *" $part "* || $part == *" "* ]]; then
    echo "Error: The plan has no part '$part'. Choose from: ${PARTS[*]}." >&2
    exit 2
  fi
done
for part in "${@:-${PARTS[@]}}"; do "$part"; done
