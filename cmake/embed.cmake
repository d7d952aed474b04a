# Writes headers.cpp, which holds FILES for NVRTC, each under the name by which it is included.
foreach(path IN LISTS FILES)
  file(RELATIVE_PATH name ${ROOT} ${path})
  string(REGEX REPLACE "^(include|src)/" "" name ${name})
  file(READ ${path} text)
  string(APPEND names "\"${name}\",\n")
  string(APPEND texts "R\"header(${text})header\",\n")
endforeach()
string(SHA256 digest "${names}${texts}")
file(WRITE headers.cpp "#include <span>
namespace warpfold::detail::runtime {
static const char* const names[] = {${names}};
static const char* const texts[] = {${texts}};
extern const std::span<const char* const> header_names = names, header_texts = texts;
extern const char* const header_digest = \"${digest}\";
}
")
