// The address is the view. Whatever must survive Back, a reload or a copied link is kept in it, and nowhere else.

const FILTERS = [
  "origin", "project", "since", "until", "model", "tool", "session",
  "author", "tag", "starred", "collection", "host", "failed", "field",
];
/** These go along from page to page. The others belong to one page. */
const CARRIED = ["q", ...FILTERS];

export const parameter = (name) => new URLSearchParams(location.search).get(name);
export const picked = (names) => new URLSearchParams([...new URLSearchParams(location.search)].filter(([name]) => names.includes(name)));
export const filters = () => picked(FILTERS);
export const carried = () => picked(CARRIED);

/** Returns `base` with these parameters set. An empty value takes one away. */
export function changed(values, base = location) {
  const url = new URL(base, location);
  for (const [name, value] of Object.entries(values)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  return url;
}

/** Where a link leads: the query and the filters go along, unless it names others. */
export function destination(link) {
  const url = new URL(link, location);
  return changed(Object.fromEntries([...carried(), ...url.searchParams]), url);
}

/** Changes the address without adding a step to Back. */
export const amend = (values) => history.replaceState(history.state, "", changed(values));
