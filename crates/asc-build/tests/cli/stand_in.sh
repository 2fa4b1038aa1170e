#!/bin/sh
# Stands in for CANN's compiler and linker. Its output is the command lines that led to it.
[ "$1" = --version ] && echo "a recording stand-in" && exit
for word; do
    [ "$previous" = -o ] && output=$word
    case $word in *.cpp) source=$word ;; *.o) [ "$previous" = -o ] || object=$word ;; esac
    previous=$word
done
if [ -n "$source" ] && [ -n "$MEETING" ]; then
    # Only compilations that run at once can get past this.
    touch "$MEETING/$$"
    tries=0
    while [ "$(ls "$MEETING" | wc -l)" -lt 2 ]; do
        [ $((tries += 1)) -gt 600 ] && exit 9
        sleep 0.1
    done
fi
case $source in
    */"$REFUSE".cpp) echo "$source:3:1: the stand-in refuses" >&2; exit 3 ;;
    *.cpp) echo "the stand-in warns" >&2 ;;
esac
{ [ -z "$object" ] || cat "$object"; echo "${0##*/} $*"; } > "$output"
