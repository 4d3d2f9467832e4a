// The rules of the source tree. A module is a .c file and the .h file of the same name.
import path from 'node:path';

export const MAX_MODULES = 22;

const moduleOf = (file) => file.replace(/\.[ch]$/, '');
const withoutComments = (text) => text.replace(/\/\*.*?\*\//gs, '');

/** The folders that a README lists after "May include:". `a/**` stands for a and all below it. */
function readList(readme) {
  const list = readme?.match(/^May include:(.*?)\.$/ms);
  return list ? [...list[1].matchAll(/`([^`]+)`/g)].map((match) => match[1]) : null;
}

function covers(entry, folder) {
  if (!entry.endsWith('/**')) return entry === folder;
  return `${folder}/`.startsWith(entry.slice(0, -2));
}

/** Each cycle is a list of nodes that begins and ends with the same one. */
function findCycles(graph) {
  const cycles = [];
  const finished = new Set();
  const visit = (node, trail) => {
    if (trail.includes(node)) cycles.push([...trail.slice(trail.indexOf(node)), node]);
    if (trail.includes(node) || finished.has(node)) return;
    for (const next of graph.get(node) ?? []) visit(next, [...trail, node]);
    finished.add(node);
  };
  for (const node of graph.keys()) visit(node, []);
  return cycles;
}

function link(graph, from, to) {
  if (from !== to) graph.set(from, (graph.get(from) ?? new Set()).add(to));
}

// A function that one module defines and another declares is a dependency that no include shows.
function checkOwnHeader(file, files) {
  const header = withoutComments(files.get(`${moduleOf(file)}.h`) ?? '');
  const definitions = /^(?!static\b)[a-z][^;={}()]*?\b(\w+)\([^;{}]*\) \{/gm;
  const code = withoutComments(files.get(file)).replace(/^static .*\n(?=[a-z])/gm, 'static ');
  return [...code.matchAll(definitions)]
    .map((match) => match[1])
    .filter((name) => !/^(main|__attribute__)$/.test(name))
    .filter((name) => !new RegExp(`\\b${name}\\b`).test(header))
    .map((name) => `${file}: ${name} is not declared in this module's own header`);
}

function checkFolder(folder, sources, files) {
  const problems = [];
  if (!readList(files.get(`${folder}/README.md`)))
    problems.push(`${folder}/README.md needs the folder's subject and a line "May include: …"`);
  const modules = new Set(sources.filter((file) => path.dirname(file) === folder).map(moduleOf));
  if (modules.size > MAX_MODULES)
    problems.push(
      `${folder} has ${modules.size} modules; split it, as ${MAX_MODULES} is the limit`,
    );
  return problems;
}

/** `files` maps each path to its text. Returns one sentence for each broken rule. */
export function check(files) {
  const sources = [...files.keys()].filter((file) => /\.[ch]$/.test(file));
  const folders = new Set(sources.map((file) => path.dirname(file)));
  const problems = [...folders].flatMap((folder) => checkFolder(folder, sources, files));
  const moduleGraph = new Map();
  const folderGraph = new Map();
  for (const file of sources) {
    const folder = path.dirname(file);
    const allowed = [folder, ...(readList(files.get(`${folder}/README.md`)) ?? [])];
    for (const [, included] of files.get(file).matchAll(/^#include "(.*)"/gm)) {
      link(moduleGraph, moduleOf(file), moduleOf(included));
      link(folderGraph, folder, path.dirname(included));
      if (!allowed.some((entry) => covers(entry, path.dirname(included))))
        problems.push(`${file} includes ${included}, which ${folder}/README.md does not allow`);
    }
    if (file.endsWith('.c')) problems.push(...checkOwnHeader(file, files));
  }
  for (const cycle of findCycles(moduleGraph))
    problems.push(`these modules include each other: ${cycle.join(' -> ')}`);
  for (const cycle of findCycles(folderGraph))
    problems.push(`these folders include each other: ${cycle.join(' -> ')}`);
  return problems;
}
