// What offperf doctor says about the recording.

function showFindings(findings) {
  if (!findings) return;
  const problems = findings.filter((finding) => finding.is_problem);
  const notes = findings.length - problems.length;
  const headline = problems.length ? counted(problems.length, "problem") : "No problems found";
  const [worst] = problems;
  const gist = worst ? [worst.subject, worst.message].filter(Boolean).join(": ") : notes ? counted(notes, "note") : "";
  find("#findings summary").append(element(worst ? "b.problem" : "b", headline), element("span.muted", gist));
  find("#findings ul").append(...findings.map(findingItem));
  find("#findings").hidden = !findings.length;
}

function findingItem({ subject, message, remedy, commands, percent: share, is_problem }) {
  const body = element("div", element("p", element("b", subject)), element("p", message));
  if (remedy) body.append(element("p.muted", remedy));
  body.append(...commands.map((command) => element("pre", command)));
  const figure = share === null ? (is_problem ? "problem" : "note") : percent(share, 100);
  const lead = element(is_problem ? "span.problem" : "span.muted", figure);
  if (share !== null) lead.title = "The share of the profile that this affects";
  return element("li", lead, body);
}
