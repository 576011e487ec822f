// stb is compiled here, not linked, to leave out the formats that we don't offer, and the
// assertions with which it would end the process on a damaged file or an odd size.
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#define STBI_ASSERT(condition) static_cast<void>(0)
#include <stb/stb_image.h>
