#!/usr/bin/env bash
# Writes NAME.pem and NAME.key into DIR, signed by the authority there (ca.pem and ca.key), which it makes if
# there is none. With HOSTs, which are names or addresses, the certificate is a server's, and otherwise a client's.
set -euo pipefail
if [ $# -lt 2 ] || [[ ! $2 =~ ^[[:alnum:]][[:alnum:]._-]*$ ]] || [ "$2" = ca ]; then
  echo "usage: ${0##*/} DIR NAME [HOST...]" >&2
  exit 2
fi
dir=$1 name=$2
shift 2

purpose=clientAuth hosts=
for host; do
  purpose=serverAuth
  if [[ $host =~ ^[0-9.]+$ || $host = *:* ]]; then hosts+=,IP:$host; else hosts+=,DNS:$host; fi
done

issue() {
  local messages
  messages=$(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj "/CN=kiln $1" \
    -keyout "$dir/$1.key" -out "$dir/$1.pem" "${@:2}" 2>&1) || { echo "$messages" >&2 && exit 1; }
}

mkdir -p "$dir"
[ -e "$dir/ca.pem" ] || issue ca -days 3650
issue "$name" -days 730 -CA "$dir/ca.pem" -CAkey "$dir/ca.key" -addext basicConstraints=critical,CA:FALSE \
  -addext "extendedKeyUsage=$purpose" ${hosts:+-addext "subjectAltName=${hosts#,}"}
