# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2034
# What the scripts share. Sourcing it moves to the top of the source tree.

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit

cache=${PMTALLY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pmtally}
SKIPPED=77 # an exit status, as automake and meson have it

library_packages=(libpcp3-dev libpcp-pmda3-dev libpfm4-dev libjson-c-dev libcap-dev libsmartcols-dev libncurses-dev
	libbpf-dev)
build_packages=(gcc clang libc6-dev meson ninja-build pkgconf pcp libpapi7.0 "${library_packages[@]}")

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	say "$@"
	exit 1
}

# Prints the comment at the top of the running script.
usage() {
	sed -n '3,/^$/s/^# \{0,1\}//p' "scripts/${0##*/}"
}

can_be_root() {
	((EUID == 0)) || command -v sudo >/dev/null
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing.
need_packages() {
	local package missing=()

	if ! command -v apt-get >/dev/null; then
		say "this is not Debian; going on in the hope that it has the likes of: $*"
		return
	fi
	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	can_be_root || die "as root, run: apt-get install ${missing[*]}"
	say "installing ${missing[*]}"
	as_root apt-get -qq update || say "going on with the package lists that there are"
	# Without SYSTEMD_OFFLINE, pcp's own set-up fails where systemd is not running.
	as_root env SYSTEMD_OFFLINE=1 DEBIAN_FRONTEND=noninteractive \
		apt-get -qq -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Runs a command, and shows what it printed only if it fails.
quietly() {
	local output

	output=$("$@" 2>&1) && return
	grep -v '^\[[0-9]*/[0-9]*\] ' <<<"$output" >&2
	return 1
}

# configure DIRECTORY [MESON OPTION...]
configure() {
	local again=()

	[[ -e $1/build.ninja ]] && again=(--reconfigure)
	quietly meson setup "${again[@]}" "$@"
}

# compile DIRECTORY [TARGET...]
compile() {
	quietly ninja -k 0 -C "$@"
}
