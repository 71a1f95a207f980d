# shellcheck shell=sh
# A linker launcher: sh record_link.sh RECORD LINKER ARGUMENT...
#
# It links, and then writes its folder and the command to RECORD, so that cc-build can link again with fewer exports.
record=$1
shift
# The objects hold machine code as well as code for link-time optimization. This link uses the latter only if the
# project asks for it.
case " $* " in
  *" -flto"*) ;;
  *) set -- "$@" -fno-lto ;;
esac
"$@" && printf '%s\0' "$PWD" "$@" >"$record"
