#pragma once

// All that an application needs to run a model. To build one by hand, add <dunnock/builder.hpp>.

#include "dunnock/context.hpp"
#include "dunnock/error.hpp"
#include "dunnock/model.hpp"
#include "dunnock/network.hpp"
#include "dunnock/options.hpp"
#include "dunnock/session.hpp"
#include "dunnock/shape.hpp"
#include "dunnock/tensor.hpp"
#include "dunnock/version.hpp"
