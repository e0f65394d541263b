// What a tab keeps over a reload. A browser that refuses storage keeps it until then.
const values = new Map();

export function recall(key, otherwise) {
  try {
    if (!values.has(key)) values.set(key, JSON.parse(sessionStorage.getItem(`${location.pathname} ${key}`)));
  } catch {}
  return values.get(key) ?? otherwise;
}

export function keep(key, value) {
  values.set(key, value);
  try {
    sessionStorage.setItem(`${location.pathname} ${key}`, JSON.stringify(value));
  } catch {}
}

export function forgetAll() {
  for (const key of values.keys()) keep(key, null);
  for (const key of lastingKeys("")) dropLasting(key);
}

// What outlasts the tab. Each value has a key of its own, so that two tabs cannot overwrite each other's.
export function keepLasting(key, value) {
  try {
    localStorage.setItem(`${location.pathname} ${key}`, JSON.stringify(value));
  } catch {}
}

export function dropLasting(key) {
  try {
    localStorage.removeItem(`${location.pathname} ${key}`);
  } catch {}
}

export function recallLasting(prefix) {
  return lastingKeys(prefix).map((key) => JSON.parse(localStorage.getItem(`${location.pathname} ${key}`))).filter(Boolean);
}

function lastingKeys(prefix) {
  try {
    const ours = Object.keys(localStorage).filter((key) => key.startsWith(`${location.pathname} ${prefix}`));
    return ours.map((key) => key.slice(location.pathname.length + 1));
  } catch {
    return [];
  }
}
