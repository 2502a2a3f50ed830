#!/usr/bin/env bash
# The study of short enrollment: six methods on 2 to 32 seconds of speech.
# It takes run.sh's options and resumes like it. --enroll and --enroll-seconds replace its lists.
set -euo pipefail
. "$(dirname -- "$0")/../utils/parse_options.sh"

stages 1 8 --enroll map,mllr,rsw,ev,emllr,kemllr --enroll-seconds 2,4,8,16,32 "${given[@]}"
