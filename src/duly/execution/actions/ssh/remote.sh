# The far side of the ssh action, for any POSIX shell. It is read from standard input, so no value is on a command line.
#
# The worker adds the variables and the functions that script.py names, and then calls duly_main. From then on,
# standard input carries an empty line as a heartbeat. Anything else, its end, or silence stops the job.
# Descriptors 3 and 4 are the real standard output and error. Reports go there too, each as one line after $duly_token.

duly_report() {
    echo "$duly_token $*" >&4
}

# The last report goes down both streams, so that the worker knows when it has all of the output.
duly_report_end() {
    echo "$duly_token $*" >&3
    duly_report "$@"
}

duly_refuse() {
    duly_report_end refused "$@"
    exit 1
}

# In some Korn shells printf is a program, whose arguments anyone could read.
case $(command -v printf)/$(command -v print) in
    /*/print) duly_put() { print -rn -- "$1"; } ;;
    *) duly_put() { printf %s "$1"; } ;;
esac

# Prints "PID PARENT GROUP STATE" for each process.
duly_table() {
    if [ -r /proc/self/stat ]; then
        cat /proc/[0-9]*/stat | awk '{ pid = $1; sub(/.*\) /, ""); print pid, $2, $3, $1 }'
    else
        ps -A -o pid= -o ppid= -o pgid= -o state=
    fi
}

# Prints the job's live processes, or with "strays" those outside our group. It fails if it cannot list processes.
# They are our group, those seen before, those that carry the job's mark, and all their descendants.
duly_members() {
    duly_marked=$(grep -l "DULY_JOB_MARK=$duly_mark" /proc/[0-9]*/environ | tr -c 0-9 ' ')
    duly_table | awk -v main=$$ -v seen="$duly_seen $duly_marked" -v helpers="$duly_helpers" -v only="$1" '
        function below(pid, roots, steps) {
            for (steps = 0; pid in parent && steps < NR; steps++) {
                if (pid in roots) return 1
                pid = parent[pid]
            }
            return 0
        }
        BEGIN {
            for (n = split(seen, list); n; n--) job[list[n]]
            for (n = split(helpers, list); n; n--) ours[list[n]]
        }
        { parent[$1] = $2; group[$1] = $3; state[$1] = $4; if ($1 == main || $3 == main) job[$1] }
        END {
            for (pid in parent)
                if (pid + 0 != main && state[pid] !~ /^[ZX]/ && below(pid, job) && !below(pid, ours))
                    if (only == "" || group[pid] != main) printf "%s ", pid
            exit (NR == 0)
        }'
}

# Waits for the job's processes to end, for $1 seconds at most, and sends them the signal $2 meanwhile.
duly_await() {
    duly_left=$1
    while ! duly_seen=$(duly_members) || [ -n "$duly_seen" ]; do
        [ "$duly_left" -gt 0 ] || return
        kill -"$2" $duly_seen
        duly_left=$((duly_left - 1))
        sleep 1
    done
}

duly_stop() {
    trap '' USR1 PIPE
    duly_helpers="$duly_helpers $(exec /bin/sh -c 'echo $PPID')"
    duly_seen=$(duly_members strays)
    # Never the group 0: where the server has given us no group of our own, that one would be the server's.
    for duly_signal in TERM CONT; do
        kill -s "$duly_signal" -- -$$ $duly_seen
    done
    duly_await "$duly_kill_after" 0
    duly_seen=$(duly_members) && duly_await 3 9
    duly_remove_files
    duly_seen=$(duly_members) && duly_report_end stopped $duly_seen
    kill -s KILL -- -$$ $$
}

# POSIX has no `read` with a time limit, so a second source counts the seconds.
duly_events() {
    echo "helper $(exec /bin/sh -c 'echo $PPID')"
    {
        while read -r duly_line && [ -z "$duly_line" ]; do echo heartbeat; done
        echo stop
    } <&5 &
    while sleep 1 && echo second; do :; done
    wait
}

duly_watch() {
    duly_silent=0
    while read -r duly_event duly_value; do
        case $duly_event in
            helper) duly_helpers=$duly_value ;;
            heartbeat) duly_silent=0 ;;
            second) [ $((duly_silent += 1)) -le "$duly_max_silence" ] || break ;;
            *) break ;;
        esac
    done
    duly_stop
}

duly_remove_files() {
    [ -z "$duly_files" ] || rm -rf "$duly_files"
}

# Reports up to $2 bytes of the file $1, in hexadecimal.
duly_send_file() {
    if [ -n "$duly_files" ] && [ -f "$duly_files/$1" ] && [ -s "$duly_files/$1" ]; then
        { od -A n -v -t x1 -N "$2" "$duly_files/$1" || echo unreadable; } | while read -r duly_line; do
            duly_report file "$1" "$duly_line"
        done
    fi
}

# Sets duly_shell to the first of these shells that has `pipefail`.
duly_find_pipefail() {
    for duly_shell; do
        duly_shell=$(command -v "$duly_shell") && "$duly_shell" -o pipefail -c : </dev/null && return
    done
    duly_refuse pipefail
}

duly_main() {
    exec 3>&1 4>&2 5<&0 </dev/null >/dev/null 2>&1
    duly_seen= duly_helpers=
    duly_prepare
    # A job that frees a full disk must still start.
    duly_files=${TMPDIR:-/tmp}/duly-$duly_mark
    if ! mkdir -m 700 "$duly_files"; then
        duly_files=
    elif ! duly_write_files; then
        duly_remove_files
        duly_files=
    fi
    [ -n "$duly_files" ] || duly_report no_files "${TMPDIR:-/tmp}"

    trap '' HUP INT TERM
    duly_events 3>&- 4>&- | duly_watch &
    duly_watcher=$!
    # A handler, unlike an ignored signal, is not passed on. And in the background the job would ignore INT.
    trap : HUP INT TERM
    duly_put "$duly_stdin" | (duly_job) >&3 2>&4 3>&- 4>&- 5<&-
    duly_status=$?

    trap '' HUP INT TERM PIPE
    kill -s USR1 "$duly_watcher"
    wait "$duly_watcher" # one that is stopping the job ignores that signal, and ends this shell too
    duly_send_files
    duly_remove_files
    duly_report_end exited "$duly_status"
    exit 0
}
