#include "explain/json.hpp"
#include "runtime/guarded.hpp"

namespace dunnock {
namespace {

constexpr std::string_view kPage =
#include "page.inc"
    ;
constexpr std::string_view kPlaceOfData = "{{data}}";

/// The model's text is only ever in the data, from which the page's script makes text nodes.
std::string page(const Inspection& inspection, const Profile* profile, std::string_view title) {
  return runtime::guarded([&] {
    const size_t place = kPage.find(kPlaceOfData);
    std::string html(kPage.substr(0, place));
    for (const char character : explain::page_data(inspection, profile, title)) {
      if (character == '<' || character == '>' || character == '&') {
        html += text("\\u{:04x}", static_cast<int>(character));
      } else {
        html += character;
      }
    }
    return html.append(kPage.substr(place + kPlaceOfData.size()));
  });
}

}  // namespace

std::string to_html(const Inspection& inspection, std::string_view title) {
  return page(inspection, nullptr, title);
}

std::string to_html(const Inspection& inspection, const Profile& profile, std::string_view title) {
  return page(inspection, &profile, title);
}

}  // namespace dunnock
