#!/usr/bin/env bash
# manual.sh PROGRAM VERSION PAGE: writes the manual page from the program's own help.
set -euo pipefail
program=$1 version=$2 page=$3
shared='^Flags of every command:'

verbatim() {
    echo .nf
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" -e 's/^\./\\\&./'
    echo .fi
}

{
    cat <<END
.TH PV-LABELER 1 "" "pv-labeler $version" "User Commands"
.SH NAME
pv-labeler \- label and pin PersistentVolumes with their disk's zone
.SH SYNOPSIS
.B pv-labeler
.I command
.RI [ flags ]
.br
.B kubectl pv-labeler
.I command
.RI [ flags ]
.SH DESCRIPTION
END
    "$program" --help | verbatim
    echo .SH COMMANDS
    for command in $("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
        echo ".SS $command"
        "$program" "$command" --help | sed "/$shared/,\$d" | verbatim
    done
    echo .SH FLAGS OF EVERY COMMAND
    "$program" version --help | sed "1,/$shared/d" | verbatim
    cat <<'END'
.SH FILES
.TP
.IR prefix /lib/pv\-labeler/providers/
The providers, found relative to the program.
.TP
.IR prefix /share/doc/pv\-labeler/
The manual, with a page for each cloud's configuration and credentials.
.SH SEE ALSO
.BR kubectl (1)
END
} >"$page"
