# shellcheck shell=bash
# Installs what the lists in packaging/dependencies name and this machine lacks. ./dev sources it.

dependency_lists=$(dirname "${BASH_SOURCE[0]}")/../packaging/dependencies

fail() {
  echo "dev: $*" >&2
  exit 1
}

entries_of() {
  grep -Ev '^(#|$)' "$dependency_lists/$1"
}

# Usage: need_debian_packages LIST
need_debian_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "dev: this is not Debian, so install the equivalents of packaging/dependencies/$1 yourself." >&2
    return
  fi
  local installed missing as_root=()
  installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
  mapfile -t missing < <(entries_of "$1" | grep -Fxv -f <(echo "$installed"))
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "dev: installing ${missing[*]}" >&2
  # One call, so that sudo asks once. A source that cannot be updated need not stop the others.
  "${as_root[@]}" sh -c 'apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"' sh "${missing[@]}" >&2
}

# Usage: prefix_satisfies PREFIX LIST Reads the prefix's own records, which needs no conda and no network.
prefix_satisfies() (
  local entries name version build
  entries=$(entries_of "$2")
  cd "$1/conda-meta" 2>/dev/null || return 1
  while IFS='=' read -r name version build; do
    version=${version:-[0-9]*}
    compgen -G "$name-$version-${build:-*}.json" || compgen -G "$name-$version.*-${build:-*}.json" || return 1
  done <<<"$entries" >/dev/null
)

find_conda() {
  local candidate
  # A shell that has activated one of these often knows it only as a function.
  for candidate in micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}"; do
    type -P "$candidate" && return
  done
}

# Usage: need_conda_packages PREFIX LIST
need_conda_packages() {
  prefix_satisfies "$1" "$2" && return
  local conda specs action=create
  conda=$(find_conda) ||
    fail "install micromamba (see 'Installation' at https://mamba.readthedocs.io), mamba or conda, and run this again."
  mapfile -t specs < <(entries_of "$2")
  [[ ! -d $1/conda-meta ]] || action=install
  echo "dev: installing ${specs[*]} into $1" >&2
  "$conda" "$action" --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${specs[@]}" >&2
}

# Usage: need_pypi_packages FOLDER LIST The folder is a virtual environment, which keeps each list that it holds.
need_pypi_packages() {
  cmp -s "$dependency_lists/$2" "$1/$2" && return
  echo "dev: installing packaging/dependencies/$2 into $1" >&2
  [[ -x $1/bin/pip ]] || python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check --no-deps --only-binary :all: \
    --requirement "$dependency_lists/$2" >&2
  cp "$dependency_lists/$2" "$1/$2"
}
