/** The palette's contents: components by category, or by how well they match a search. */

import type { Component } from "../flow";

export type Section = { title: string; components: Component[] };

/** In the order in which a flow is usually built. An extension's categories follow. */
const CATEGORIES = "input output models text logic web tools files knowledge memory data code".split(" ");

function place(category: string): number {
  return CATEGORIES.includes(category) ? CATEGORIES.indexOf(category) : CATEGORIES.length;
}

export function sectionsOf(components: Component[], search: string): Section[] {
  const query = search.trim().toLowerCase();
  if (query) {
    const found = matches(components, query);
    return found.length ? [{ title: "matches", components: found }] : [];
  }
  return [...Map.groupBy(components, ({ category }) => category)]
    .sort(([a], [b]) => place(a) - place(b))
    .map(([title, components]) => ({ title, components }));
}

function matches(components: Component[], query: string): Component[] {
  const hasWords = (text: string) => query.split(/\s+/).every((word) => text.toLowerCase().includes(word));
  const rank = ({ title }: Component) => (title.toLowerCase().startsWith(query) ? 0 : hasWords(title) ? 1 : 2);
  return components
    .filter(({ title, type, category, summary }) => hasWords(`${title} ${type} ${category} ${summary}`))
    .sort((a, b) => rank(a) - rank(b));
}
