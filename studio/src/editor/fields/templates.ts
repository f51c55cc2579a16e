/** The `{names}` of a template, found as the server finds them. */

import type { Component } from "../flow";

const PLACE = /(?<!\{)(\{+)([\p{L}_](?:[\p{L}\p{N}_ -]{0,62}[\p{L}\p{N}_])?)(\}+)/gu;

/** Each variable, and where it is with its own braces. Doubled braces are only braces. */
export function placesIn(template: string): { name: string; from: number; to: number }[] {
  return [...template.matchAll(PLACE)].flatMap(({ 1: left = "", 2: name = "", 3: right = "", index }) => {
    const from = index + left.length - 1;
    return Math.min(left.length, right.length) % 2 ? [{ name, from, to: from + name.length + 2 }] : [];
  });
}

export const namesIn = (template: string) => [...new Set(placesIn(template).map((place) => place.name))];

/** The inputs that a node loses when the names that it declares change. Its component's own fields stay. */
export function lostInputs(blank: Component | undefined, before: string[], after: string[]): string[] {
  if (!blank?.ports_vary) return [];
  const kept = [...after, ...[...blank.settings, ...blank.inputs].map((field) => field.name)];
  return before.filter((name) => !kept.includes(name));
}
