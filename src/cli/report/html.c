/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/html.h"

#include "base/array.h"
#include "base/text.h"
#include "build-config.h"
#include "cli/cli.h"

#include <string.h>

/* Plots stretch to the page's width, so their labels are HTML and keep their size. */
static const char style[] =
	":root{color-scheme:light dark;--bg:#f6f7f9;--card:#fff;--ink:#1b2330;--soft:#566173;--rule:#dde1e7;"
	"--accent:#1f66c1;--warn:#a85400;--cold:#e3edfa;--hot:#0b3d82}"
	"@media(prefers-color-scheme:dark){:root{--bg:#11151c;--card:#1a202a;--ink:#e6eaf0;--soft:#9ba7b8;"
	"--rule:#2e3744;--accent:#6fb1ff;--warn:#ffb15c;--cold:#1d2f4a;--hot:#a9d2ff}}"
	"*{box-sizing:border-box}"
	"body{margin:0 auto;padding:1.5rem 1rem;max-width:66rem;background:var(--bg);color:var(--ink);"
	"font:15px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}"
	"h1{margin:0;font-size:1.7rem}h2{margin:1.8rem 0 .6rem;font-size:1.15rem}h3{margin:0;font-size:1rem}"
	"p{margin:.2rem 0}.soft,footer,figcaption span,.x,.y,.key{color:var(--soft)}"
	"footer{margin-top:2rem;font-size:.85rem}"
	".card,figure,.tiles div{margin:0;padding:.7rem .9rem;background:var(--card);border:1px solid "
	"var(--rule);"
	"border-radius:8px;min-width:0;break-inside:avoid}"
	".tiles,.grid{display:grid;gap:.6rem}"
	".tiles{margin-top:1rem;grid-template-columns:repeat(auto-fit,minmax(9rem,1fr))}"
	".tiles b{display:block;font-size:1.25rem;white-space:nowrap}.tiles span{font-size:13px}"
	".totals{columns:17rem;column-gap:2.5rem}.totals "
	"p{display:flex;justify-content:space-between;gap:1em;margin:0;padding:.1rem 0}"
	".totals b{white-space:nowrap}"
	".grid{grid-template-columns:repeat(auto-fit,minmax(min(19rem,100%),1fr))}"
	".finding{margin-bottom:.6rem;border-left:4px solid var(--warn)}.finding h3{color:var(--warn)}"
	"figcaption{margin-bottom:.6rem;font-weight:600}figcaption span{font-weight:400}"
	".plot{display:grid;grid-template-columns:auto minmax(0,1fr);gap:.2rem .5rem;font-size:12px}"
	".plot>svg,.area{width:100%;min-width:0}.plot svg{display:block;overflow:visible}"
	".x,.y{display:flex;justify-content:space-between;white-space:nowrap}.x{grid-column:2}"
	".x span{display:flex;width:0;justify-content:center}.x :first-child{justify-content:flex-start}"
	".x :last-child{justify-content:flex-end}"
	".y{flex-direction:column;text-align:right;margin:-.5em 0;line-height:1;min-width:2.5em}"
	".rows{position:relative;max-width:9em;overflow:hidden;margin:0;justify-content:start}"
	".rows span{flex:none;overflow:hidden;text-overflow:ellipsis}"
	"path,line{vector-effect:non-scaling-stroke}.rule{stroke:var(--rule);fill:none}"
	".line{stroke:var(--accent);stroke-width:2;fill:none;stroke-linejoin:round}"
	".fill{fill:var(--accent);opacity:.14}.roof{stroke:var(--soft);stroke-width:2;fill:none}"
	".seen{stroke-dasharray:5 4}.dot{stroke:var(--accent);stroke-width:9;stroke-linecap:round;opacity:.7}"
	".heat{shape-rendering:crispEdges;background:var(--card)}.cold{fill:var(--cold)}.hot{fill:var(--hot)}"
	".key{margin-top:.5rem;font-size:13px}.key "
	"span{white-space:nowrap;margin-right:.9em;display:inline-block}"
	".key i{display:inline-block;width:.8em;height:.8em;margin-right:.35em;border-radius:2px}"
	".key .ramp{width:7em;margin:0 .4em;background:linear-gradient(90deg,var(--cold),var(--hot))}"
	".bar{display:flex;height:1.8rem;gap:2px;border-radius:4px;overflow:hidden;background:var(--rule)}"
	".s0{background:#009e73}.s1{background:#d55e00}.s2{background:#e69f00}.s3{background:#3d8fd1}"
	".scroll{overflow:auto;max-height:30rem;padding:0}"
	"table{width:100%;border-collapse:collapse;font-variant-numeric:tabular-nums;font-size:14px}"
	"th,td{padding:.35rem .7rem;text-align:right;white-space:nowrap;border-bottom:1px solid var(--rule)}"
	"tr:last-child "
	"td{border:0}th{white-space:normal;overflow-wrap:normal;vertical-align:bottom;position:sticky;top:0;"
	"background:var(--card);color:var(--soft)}"
	"th:first-child,td:first-child{text-align:left}.low td{color:var(--warn);font-weight:600}"
	"ul{margin:0;padding-left:1.2rem}"
	"@media print{*{print-color-adjust:exact}.scroll{max-height:none}}";

void html_text(struct tally_buf *page, const char *text)
{
	AUTO_FREE char *printable = tally_make_printable(cli_allocated(strdup(text)));

	for (const char *at = printable; *at; at++) {
		if (strchr("<>&\"'", *at))
			html(page, "&#%d;", *at);
		else
			tally_buf_add(page, at, 1);
	}
}

void html_element(struct tally_buf *page, const char *tag, const char *text)
{
	html(page, "<%s>", tag);
	html_text(page, text);
	html(page, "</%.*s>", (int)strcspn(tag, " "), tag);
}

void html_begin(struct tally_buf *page, const char *title, const char *subtitle)
{
	html(page, "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
		   "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
		   "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none';style-src "
		   "'unsafe-inline'\">\n");
	html_element(page, "title", title);
	html(page, "\n<style>%s</style></head>\n<body><header>", style);
	html_element(page, "h1", title);
	html_element(page, "p class=\"soft\"", subtitle);
	html(page, "</header><main>\n");
}

void html_end(struct tally_buf *page)
{
	html(page,
	     "</main><footer>~ marks an estimate, and - what was not counted. Made by pmtally " TALLY_VERSION
	     ".</footer></body></html>\n");
}
